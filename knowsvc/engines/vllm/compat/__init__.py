"""Every use of a name that vLLM does not promise to keep. Check this folder against each new release of vLLM."""
