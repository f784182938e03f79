"""The 24-hour planner: forecasts, the plan, and its next step. docs/reference/look-ahead.md has the method."""
