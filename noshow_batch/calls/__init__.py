"""Who is listed, and what the calls achieve: frames in, frames out, no I/O."""
