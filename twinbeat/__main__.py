from twinbeat.cli import main

main()
