"""What people see: progress, the terminal answer and figures."""
