# A threat is open unless the study answers it, uses one of its mitigations, or has a run with a step that does one.
# A confirmatory run shows preregistration.
DELETE WHERE { ?study kr:hasOpenThreat ?threat } ;

INSERT { ?study kr:hasOpenThreat ?threat } WHERE { ?study kr:facesThreat ?threat } ;

DELETE { ?study kr:hasOpenThreat ?threat }
WHERE {
  { ?study kr:addresses ?threat }
  UNION { ?study kr:usesMitigation ?mitigation . ?threat kr:mitigatedBy ?mitigation }
  UNION { ?run kr:standing kr:Confirmatory . LATERAL { ?run kr:study ?study } ?threat kr:mitigatedBy kr:Preregistration }
} ;

DELETE { ?study kr:hasOpenThreat ?threat }
WHERE {
  ?mitigation kr:doneBy ?kind .
  LATERAL { ?step a ?kind . LATERAL { ?step kr:run/kr:study ?study } }
  FILTER NOT EXISTS { ?mitigation kr:needsStudy ?needed . FILTER NOT EXISTS { ?study a ?needed } }
  FILTER NOT EXISTS { ?mitigation kr:setting ?setting ; kr:offValue ?off . LATERAL { ?step ?setting ?off } }
  FILTER NOT EXISTS {
    ?mitigation kr:settledAs ?name ; kr:offValue ?off .
    LATERAL { ?execution kr:executes ?step . LATERAL { ?execution kr:hasNote ?note . LATERAL { ?note kr:name ?name ; rdf:value ?off } } }
  }
  ?threat kr:mitigatedBy ?mitigation .
}
