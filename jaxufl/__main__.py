from jaxufl.cli.main import main

main()
