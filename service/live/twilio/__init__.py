"""Twilio Media Streams: `media` recognizes a call, and the broker hands its events to subscribers and the webhook."""
