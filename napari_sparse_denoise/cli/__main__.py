from . import main

main(prog_name="sparse-denoise")
