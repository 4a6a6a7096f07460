from allwheel._cli.main import main

main()
