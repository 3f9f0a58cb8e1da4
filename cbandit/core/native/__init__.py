"""What the processor and the C library offer: intrinsics, raw memory and array loops."""
