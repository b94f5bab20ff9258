# By default nnsight gives every Python object a `.save`, which breaks anyio in the same process.
APP:
  PYMOUNT: false
