from retentive.cli import main

main()
