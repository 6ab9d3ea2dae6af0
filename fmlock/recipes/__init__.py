"""Knowledge of package managers and test runners, used to propose a project's set-up and check commands."""
