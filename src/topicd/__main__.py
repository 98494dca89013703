from topicd.app.cli.main import cli

cli(prog_name="topicd")
