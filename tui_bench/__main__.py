from tui_bench.cli.main import main

main()
