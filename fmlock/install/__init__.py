"""Registering fmlock with the agents. What goes where is for each adapter in fmlock/agents to say."""
