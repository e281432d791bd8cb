from knowsvc.entrypoints.cli.main import run

run()
