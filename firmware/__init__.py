"""C and assembly sources that Tinsmith copies and builds."""
