"""The 24-hour planner: forecasts, the plan, and its next step. docs/reference/planner.md has the method."""
