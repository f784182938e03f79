"""A generated lab, run through the engine. Nothing but `portal` imports it."""
