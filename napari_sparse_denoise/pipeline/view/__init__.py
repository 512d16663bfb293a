"""An array as channels of frames, and the blocks and tiles that are cut from it."""
