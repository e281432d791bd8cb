from knowsvc.cli.main import run

run()
