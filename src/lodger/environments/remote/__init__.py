"""Environments that are reached through a client program: a container, an Apptainer instance, another machine.
Those in `cloud` build on this, with an SDK in place of the program.

Each kind only says how to get an `sh` on the far side: its `Route`. The rest is shared, and uses three sorts of shell:

- The keeper is the first. It knows the running commands, and kills them when its input ends, as it does if we die.
- One more serves all file operations, with the functions in `files.sh`.
- Each command has its own, so that its input and output are plain streams.

Scripts travel on stdin, so no login shell reinterprets them and no command line on this machine shows them.
"""
