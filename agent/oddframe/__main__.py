from oddframe.cli.main import main

main(prog_name="oddframe")
