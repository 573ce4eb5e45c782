"""Planning new flights for everyone stranded by a mass disruption, and offering them in bulk.

`stranded` finds who needs flights, `planning` lists their routes, `solver` shares out the seats,
and `offering` turns the plan into offers.
"""
