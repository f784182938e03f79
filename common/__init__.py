"""What every app needs and none owns: errors, the clock, tables, forms and the command base."""
