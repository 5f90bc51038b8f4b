from noshow_batch.cli import main

main()
