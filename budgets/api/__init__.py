"""The API of the tree, the ledger, rates and usage."""
