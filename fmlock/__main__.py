from fmlock.launch import main

main()
