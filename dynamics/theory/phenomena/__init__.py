"""What the theory explains, after Saxe, McClelland and Ganguli (2019), for any task."""
