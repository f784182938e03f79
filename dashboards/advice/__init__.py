"""What the forecasts call for: moves between projects, warnings, and the digest's figures."""
