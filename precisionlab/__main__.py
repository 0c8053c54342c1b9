from precisionlab.cli import main

main(prog_name="precisionlab")
