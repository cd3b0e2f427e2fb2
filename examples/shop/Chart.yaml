apiVersion: v2
name: shop
description: An app, its database migration and a pre-flight check. An ordinary chart, with one optional annotation for jobledger.
type: application
version: 1.0.0
