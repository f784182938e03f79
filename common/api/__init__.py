"""What all of the API shares: errors, fields, filters, paging and the base of its views."""
