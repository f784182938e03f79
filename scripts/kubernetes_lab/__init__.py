"""A throwaway Kubernetes: real etcd, API server, scheduler and controllers, with fake nodes and no kubelet."""
