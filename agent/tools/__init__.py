"""What a model can do. `agent.tools.manifest` lists them, and is the only way that one
is called.
"""
