from whoagain.cli import main

main()
