from event_transfer.cli import main

main()
