"""Integer units that the engine and the portal share."""

# Parts in one card. It divides exactly into MIG sevenths, thousandths, thirds and sixteenths.
CARD = 42_000

MINUTE_S = 60
HOUR_S = 3_600
DAY_S = 86_400
DECIMALS = 4  # Of hours in JSON and CSV, which is finer than a second.
