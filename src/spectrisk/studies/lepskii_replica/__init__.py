"""The two talks meet: the Lepskii rule's ridge penalty on the replica formula's curve."""
