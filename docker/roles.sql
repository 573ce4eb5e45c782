-- Run once, by a superuser, with psql 15 or newer. Compose does so when the volume is new.
\getenv desk_password DESK_DATABASE_PASSWORD
\getenv agent_password AGENT_DATABASE_PASSWORD

CREATE ROLE desk LOGIN PASSWORD :'desk_password';
-- `migrate` gives this one its privileges.
CREATE ROLE desk_agent LOGIN PASSWORD :'agent_password';

CREATE DATABASE desk OWNER desk;
REVOKE ALL ON DATABASE desk FROM PUBLIC;
GRANT CONNECT ON DATABASE desk TO desk_agent;
