"""The tree, periods, rates, the ledger and usage. It knows no scheduler."""
