"""What runs inside the cluster, with no database and no route to the portal."""
