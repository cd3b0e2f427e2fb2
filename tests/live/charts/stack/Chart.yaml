apiVersion: v2
name: stack
description: A database, a migration that waits for it, and an app that waits for the migration.
version: 1.0.0
