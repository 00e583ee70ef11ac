"""A cell's record without its audit, which the command shows while the audit goes on."""

from atlas.stages.record import record

answer = record
