import java.io.File;
import javax.xml.parsers.DocumentBuilderFactory;
import org.semanticweb.HermiT.Reasoner;
import org.semanticweb.owlapi.apibinding.OWLManager;
import org.semanticweb.owlapi.model.*;
import org.semanticweb.owlapi.profiles.OWL2DLProfile;
import org.semanticweb.owlapi.util.SimpleIRIMapper;
import org.w3c.dom.*;

/** Asks OWLAPI, and its HermiT, about files. The arguments are a catalogue, and then verbs, each with a file. */
public class Profile {
    public static void main(String[] arguments) throws Exception {
        File catalogue = new File(arguments[0]);
        NodeList entries = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(catalogue).getElementsByTagName("uri");
        for (int at = 1; at < arguments.length; at += 2) {
            OWLOntologyManager manager = OWLManager.createOWLOntologyManager();
            // An import that the catalogue lacks leads to a file that is not there, and never to the network.
            manager.addIRIMapper(iri -> IRI.create(new File(catalogue.getParentFile(), "absent")));
            for (int index = 0; index < entries.getLength(); index++) {
                Element entry = (Element) entries.item(index);
                IRI place = IRI.create(new File(catalogue.getParentFile(), entry.getAttribute("uri")));
                manager.addIRIMapper(new SimpleIRIMapper(IRI.create(entry.getAttribute("name")), place));
            }
            File file = new File(arguments[at + 1]);
            OWLOntology ontology = manager.loadOntologyFromOntologyDocument(file);
            String verb = arguments[at], name = file.getName();
            if (verb.equals("save")) {
                manager.saveOntology(ontology, IRI.create(new File(file.getParentFile(), "saved-" + name)));
            } else {
                for (Object violation : new OWL2DLProfile().checkOntology(ontology).getViolations())
                    System.out.println(name + "\tviolation\t" + violation.toString().replace('\n', ' '));
                // OWLAPI guesses where a declaration is missing, so the test also counts what it took each triple for.
                System.out.println(name + "\tassertions\t" + (ontology.getAxiomCount(AxiomType.OBJECT_PROPERTY_ASSERTION)
                    + ontology.getAxiomCount(AxiomType.DATA_PROPERTY_ASSERTION)));
                Reasoner hermit = new Reasoner(ontology);
                System.out.println(name + "\tconsistent\t" + hermit.isConsistent());
                if (verb.equals("classify"))
                    for (OWLClass empty : hermit.getUnsatisfiableClasses().getEntitiesMinusBottom())
                        System.out.println(name + "\tviolation\tunsatisfiable: " + empty);
            }
        }
    }
}
