"""The command line. `quick` answers the commands that scripts repeat; click answers the rest."""
