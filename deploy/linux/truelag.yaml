# `truelag init --server=HOST:PORT` writes this file for your own servers.
topologies:
  - name: main
    user: truelag
    password_env: TRUELAG_PASSWORD # set in /etc/truelag/environment; or password_file, which a reload reads again
    servers:
      - {name: local, address: "127.0.0.1:3306"}
