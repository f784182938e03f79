"""The quarterly cycle: rounds, proposals, drafts, publishing, requests and reports."""
