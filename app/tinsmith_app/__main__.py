from tinsmith_app.cli import main

main()
