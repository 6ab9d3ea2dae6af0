"""Git. `runner` starts every git process, `repository` asks the questions, and only `checkout` reads pointers."""
