"""The browser dashboard: a front door, like the command line. Its panels are in `views.dashboard`."""
