"""The operations cockpit. Each view is plain data, which Dash, the CSV exports and the API all show."""
