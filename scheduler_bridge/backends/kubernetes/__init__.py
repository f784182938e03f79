"""Drives a Kubernetes cluster: with scheduling gates, or through the queues of Kueue or KAI."""
