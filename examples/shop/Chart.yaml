apiVersion: v2
name: shop
description: An app, its database migration and a pre-flight check. An ordinary chart, with nothing added for jobledger.
type: application
version: 1.0.0
