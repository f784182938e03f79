"""Monthly statements in money. An issued one never changes: what arrives late is a line of the next."""
