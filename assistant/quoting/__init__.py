"""What a job or a sweep would cost, before it is submitted."""
