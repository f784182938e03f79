"""What other hardware, or more demand, would have done with the same history."""
