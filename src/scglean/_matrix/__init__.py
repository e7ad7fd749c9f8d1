"""What a matrix is: its storage, its blocks of rows, and passes and statistics over them."""
